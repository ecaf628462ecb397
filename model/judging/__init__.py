"""Fit the tracker's judge: `python -m model.judging WORK_FOLDER`."""

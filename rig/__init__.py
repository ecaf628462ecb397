"""The test rig: recordings, scoring, verdicts, reports and the command line."""

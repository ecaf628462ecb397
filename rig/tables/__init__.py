"""Text tables as people save them: their layout, numbers and time stamps."""

"""The page without a server: a folder that runs it in the browser, or one file that replays it."""

"""The page: a folder for each tab. It knows nothing of Panel, so it also runs in the browser."""

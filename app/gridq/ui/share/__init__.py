"""Views that serialize the page: the Share dialog, and browser storage."""

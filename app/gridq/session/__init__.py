"""One visitor's state, and what moves it through time. There is no HTML here."""

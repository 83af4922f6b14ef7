"""The main dock: views of a `model.session.Session`."""

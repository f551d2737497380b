"""Other people's file formats. Host."""

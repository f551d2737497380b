"""Tables from CSV files and pandas frames. Host."""

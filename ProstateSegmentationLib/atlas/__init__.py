"""Atlas libraries: the file format, building, and population templates."""

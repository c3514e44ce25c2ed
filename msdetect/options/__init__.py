"""The options of each command, declared once for the command line, the library and the REST API."""

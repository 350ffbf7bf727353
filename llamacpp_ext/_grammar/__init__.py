"""The intermediate form that every front end writes, and that the C core and the GBNF exporter read."""

"""Tables: CSV as people save it, JSON objects, workbooks and DataFrames."""

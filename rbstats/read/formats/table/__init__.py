"""Tables: CSV as people save it, Markdown, JSON records, workbooks and DataFrames."""

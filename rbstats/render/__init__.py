"""A headline, tables and notes as text, Markdown, CSV and HTML. Knows no analysis."""

"""Results as text, Markdown, CSV, HTML, figures and reports."""

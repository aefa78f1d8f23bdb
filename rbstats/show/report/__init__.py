"""``report``: the verdict, figures and tables of a post, in one folder."""

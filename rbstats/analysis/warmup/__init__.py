"""``warmup``: when does a run reach its steady state?"""

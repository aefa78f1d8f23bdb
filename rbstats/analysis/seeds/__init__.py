"""``seeds``: does the result survive another random seed?"""

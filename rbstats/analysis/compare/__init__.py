"""``compare``: is the candidate really faster than the baseline?"""

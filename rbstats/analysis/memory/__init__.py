"""``memory``: does it level off, or leak?"""

"""What follows from released values alone: readings, changes, baselines, severity and recovery.

Nothing here can reach a row or an exact count of protected rows, so nothing here needs a proof of privacy.
"""

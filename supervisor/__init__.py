"""The supervisor: holds every secret, runs the loop, and trusts nothing that a jail says."""

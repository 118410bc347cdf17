"""What a repository says about itself: its settings file, and the commands that its files imply."""

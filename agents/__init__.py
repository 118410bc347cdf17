"""What runs inside a jail: the workers, their prompts, and their messages to the supervisor."""

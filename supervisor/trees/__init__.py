"""The user's checkout, our own git store, and the copies that jails work on."""

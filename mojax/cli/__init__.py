"""What each command does. `mojax_command` declares their options."""

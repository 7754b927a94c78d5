"""What the commands do: show, explain, check, run and export."""

"""What forward mode and reverse mode both build with."""

"""Bobbin's speed targets. Run them with bench/run."""

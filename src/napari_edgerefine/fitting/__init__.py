"""What smooth starts and refinements share: noise, misfit, penalties and the descent loop."""

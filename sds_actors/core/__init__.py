"""What every part shares: field types, random numbers, letters and their fates."""

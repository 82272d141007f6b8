"""Two ways to schedule and deliver the same rules. No rule of the model is written here."""

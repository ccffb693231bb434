"""Jobs: their triggers, the rules for their runs, and the APScheduler timer that fires them."""

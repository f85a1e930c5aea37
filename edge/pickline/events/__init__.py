"""What a line reports: its events, alarms and status, and the listeners that pass them on."""

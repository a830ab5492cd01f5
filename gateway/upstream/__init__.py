"""The only outbound clients, and the only place where an upstream's secret is used."""

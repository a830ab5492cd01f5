"""Remit away from the tuned path: ten times larger, under strain, and on other kinds of work."""

from benchmarks.wide import bodies, commands, neighbours, scale, variety

SCENARIOS = {
    "more-agents": scale.more_agents,
    "more-tools": scale.more_tools,
    "longer-trail": scale.longer_trail,
    "gibibyte": bodies.gibibyte,
    "open-streams": neighbours.open_streams,
    "open-mcp-calls": neighbours.open_mcp_calls,
    "waiting-approvals": neighbours.waiting_approvals,
    "flood": neighbours.flood,
    "stalled-upstream": neighbours.stalled_upstream,
    "large-bodies": bodies.large_bodies,
    "tls-upstream": variety.tls_upstream,
    "slow-upstream": variety.slow_upstream,
    "stdio": variety.stdio,
    "tool-lists": variety.tool_lists,
    "approvals": variety.approvals,
    "hot-agent": scale.hot_agent,
    "organizations": scale.organizations,
    "distant-database": variety.distant_database,
    "start-up": commands.start_up,
    "cli": commands.cli,
}


def add_options(parser):
    parser.add_argument("--wide-seconds", type=int, default=1, help="of each turn in a scenario")
    parser.add_argument("--records", type=int, default=1_000_000, help="in the shorter of two trails")

"""Runs the audit's fixes as an owner would: all of them, once, from the top."""


def is_advice(fix):
    return fix.startswith("/*") and "fix above" not in fix


def findings(admin, role):
    """Each finding's code and object, with its fix."""
    rows = admin.execute("SELECT finding, object, fix FROM copilot_guard.audit(%s)", [role]).fetchall()
    return [((finding.split(":")[0], name), fix) for finding, name, fix in rows]


def run_all_fixes(admin, *roles):
    """Checks that no SQL appears twice, and that just what has advice remains. Returns that."""
    before = {role: findings(admin, role) for role in roles}
    for found in before.values():
        commands = [fix for _, fix in found if not fix.startswith("/*")]
        assert len(commands) == len(set(commands))
        for _, fix in found:
            admin.execute(fix)
    remaining = set()
    for role, found in before.items():
        after = findings(admin, role)
        assert after == [(finding, fix) for finding, fix in found if is_advice(fix)]
        remaining |= {finding for finding, _ in after}
    return remaining

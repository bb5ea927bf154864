"""Whether another user decides what a file holds. Each answer is the reason, or None.

A reason has numbers and no names of people, since it may end up in a report that is shared.
Root is no other user, and neither is the one who became root through sudo.
"""

import os
import stat

from unspin.system.files import head, parse_number

_MOST_LINKS = 40
_MOST_PASSWD_BYTES = 1 << 20
# Linux's system.posix_acl_access: a version, and then entries of a tag, permissions and an id.
_ACL_USER, _ACL_OWNING_GROUP, _ACL_GROUP = 2, 4, 8


def others_control(path: str) -> str | None:
    """Of the file, and of each link on the way to it."""
    for step in _steps(path):
        if reason := _exposure(step, os.lstat(step)):
            return f"{'it' if step == path else f'it leads to {step}, which'} {reason}"
    return None


def others_control_open(descriptor: int) -> str | None:
    reason = _exposure(descriptor, os.fstat(descriptor)) if os.name == "posix" else None
    return reason and f"it {reason}"


def others_can_swap(path: str) -> str | None:
    """By way of the folders that hold the file and its links. What they put in place higher up would be theirs."""
    for step in _steps(path):
        folder = os.path.realpath(os.path.dirname(step))
        if reason := _exposure(folder, os.stat(folder)):
            return f"the folder {folder} {reason}"
    return None


def _steps(path: str) -> list[str]:
    steps: list[str] = []
    while os.name == "posix" and os.path.lexists(path) and len(steps) < _MOST_LINKS:
        steps.append(path)
        if not os.path.islink(path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return steps


def _exposure(file: str | int, status: os.stat_result) -> str | None:
    mode = status.st_mode
    if status.st_uid not in _own_users():
        return f"belongs to user {status.st_uid}"
    # A link's mode means nothing, and in a sticky folder only an entry's owner can replace it.
    if stat.S_ISLNK(mode) or (stat.S_ISDIR(mode) and mode & stat.S_ISVTX):
        return None
    if mode & stat.S_IWOTH:
        return "can be written by anyone"
    if mode & stat.S_IWGRP:  # with an access list, this bit is the most that any entry allows
        for tag, number in _listed_writers(file):
            if tag == _ACL_USER and number not in _own_users():
                return f"can be written by user {number}"
            group = status.st_gid if tag == _ACL_OWNING_GROUP else number
            if tag in (_ACL_OWNING_GROUP, _ACL_GROUP) and not _is_private(group):
                return f"can be written by group {group}"
    return None


def _own_users() -> set[int]:
    user = os.geteuid()
    return {0, user or parse_number(os.environ.get("SUDO_UID")) or 0}


def _listed_writers(file: str | int) -> list[tuple[int, int]]:
    try:
        entries = memoryview(os.getxattr(file, "system.posix_acl_access"))[4:]
    except (OSError, AttributeError):
        return [(_ACL_OWNING_GROUP, 0)]
    fields = (
        [int.from_bytes(entries[start + first : start + last], "little") for first, last in ((0, 2), (2, 4), (4, 8))]
        for start in range(0, len(entries), 8)
    )
    return [(tag, number) for tag, permissions, number in fields if permissions & os.W_OK]


def _is_private(group: int) -> bool:
    """Whether it is one user's own, for which a umask of 002 is usual. In a container it may have no name."""
    name, members = _group(group)
    users = {user: _user_name(user) for user in _own_users()}
    is_namesake = any(name == known if name and known else group == user for user, known in users.items())
    # Some systems put their own accounts, such as `sync`, in root's group.
    others = {*members, *(_local_users_of(group) if group else ())} - set(users.values())
    return is_namesake and not others


def _local_users_of(group: int) -> list[str]:
    """Those whose first group it is. Asking for every user could mean listing a whole directory server."""
    rows = (line.split(":") for line in os.fsdecode(head("/etc/passwd", _MOST_PASSWD_BYTES)).splitlines())
    return [row[0] for row in rows if row[3:4] == [str(group)]]


def _user_name(user: int) -> str | None:
    import pwd

    try:
        return pwd.getpwuid(user).pw_name
    except (KeyError, OverflowError):
        return None


def _group(group: int) -> tuple[str | None, list[str]]:
    import grp

    try:
        entry = grp.getgrgid(group)
    except KeyError:
        return None, []
    return entry.gr_name, entry.gr_mem

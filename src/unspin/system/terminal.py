"""Lends the terminal to a program that runs in a process group of its own, as a shell's `fg` would."""

import contextlib
import os
import signal
import termios
from types import FrameType
from typing import Any

_RETRY_SECONDS = 0.2


class TerminalLoan:
    """For the program's parent, which joins `group` to hear what the terminal tells it. `owner` is unspin's pid.

    The program gets the terminal only once it is stopped for using it, so Ctrl-C usually goes straight to unspin.
    """

    def __init__(self, group: int, owner: int) -> None:
        self._group, self._owner = group, owner
        self._modes: list[Any] | None = None
        with contextlib.suppress(OSError):  # there is no terminal, or the program has ended already
            self._terminal = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
            self._owners_group = os.getpgid(owner)
            for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            for number in (signal.SIGTTIN, signal.SIGTTOU, signal.SIGALRM):
                signal.signal(number, self._lend)
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
                signal.signal(number, self._pass_on)
            os.setpgid(0, group)
            os.killpg(group, signal.SIGCONT)  # it may have asked before we listened

    def _lend(self, _number: int, _frame: FrameType | None) -> None:
        with contextlib.suppress(OSError, termios.error):
            holder = os.tcgetpgrp(self._terminal)
            if holder == self._owners_group:
                self._modes = termios.tcgetattr(self._terminal)
            elif not self._is_owners(holder):  # unspin is in the background
                signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
                return
            self._hand_to(self._group)
            os.killpg(self._group, signal.SIGCONT)

    def _is_owners(self, group: int) -> bool:
        """Whether it is another copy of the command."""
        import psutil

        try:
            return any(parent.pid == self._owner for parent in psutil.Process(group).parents())
        except psutil.Error:
            return False

    def _pass_on(self, number: int, _frame: FrameType | None) -> None:
        if self.give_back():
            with contextlib.suppress(OSError):
                os.killpg(self._owners_group, number)
                os.killpg(self._group, signal.SIGCONT)

    def give_back(self) -> bool:
        """Whether the program had the terminal. One that was ended at a prompt may have left echo off."""
        with contextlib.suppress(OSError, termios.error):
            if os.getpgrp() == self._group == os.tcgetpgrp(self._terminal):
                if self._modes:
                    termios.tcsetattr(self._terminal, termios.TCSANOW, self._modes)
                self._hand_to(self._owners_group)
                return True
        return False

    def _hand_to(self, group: int) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
        try:
            os.tcsetpgrp(self._terminal, group)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

"""What files show of each accelerator: NAME.sh.j2 for check.sh, and NAME.py for Windows.

NAME.py has two generators of faults. check() runs if its plugin is to be loaded, and unused() if
the CPU build runs though nobody chose it.
"""

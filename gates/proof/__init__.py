"""The proof: evidence that a change's tests depend on its fix, and that the old tests still hold.

Green checks show little when one author writes both the change and its tests. So the same checks
are run again on trees that mix the base with parts of the change. The steps, in order:

1. `plan` sorts the changed files into `kinds`, and builds the mixed `trees` from them.
2. The supervisor runs the checks, and fills in the `observations`.
3. `assessment` reads those, and gives both the objections and "proven". Its parts are
   `red_checks`, `old_tests`, `proving_tests`, `mutation`, `objections` and `explanations`.

The supervisor asks those same parts what to run next, so no rule is written twice.
"""

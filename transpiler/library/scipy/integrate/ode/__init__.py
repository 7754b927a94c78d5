"""Ordinary differential equations.

| Modules | Job |
|---|---|
| `solve_ivp`, `odeint`, `solve_bvp`, `inputs`, `results` | SciPy's interfaces |
| `runs`, `events`, `pieces` | One run of a solver, with its events and its dense output |
| `stepper`, `runge_kutta`, `radau`, `bdf`, `lsoda` | SciPy's methods, which give the values |
| `jacobians`, `bands`, `nordsieck` | What the implicit ones need |
| `sensitivities`, `collocation`, `jumps` | The second integration, which gives the derivatives |
"""

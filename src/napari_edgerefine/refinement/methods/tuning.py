"""The methods' tuned constants, found on simulated scenes and the Helsinki scans.

A figure in brackets is the PSNR that fresh scenes of one family lose without that correction.
The others are widths, step sizes and counts, or have the reason that is stated.
"""

# The start: a field between the outer phase values.
#: The wells begin at this share of their weight, so that the verdict has a soft fit to compare.
FIRST_WEIGHT, RAMP_STEPS = 0.01, 60
#: Too wide a range of values always fits, so it starts this narrow (large scenes: 0.4 dB).
FIRST_RANGE = 0.8
#: With little noise, total variation is too weak to keep that range narrow. A preconditioned fit
#: adds this share of its Lipschitz bound to it (large scenes: 0.2 dB).
PRESSURE = 2.5e-4
#: Short arcs are annealed in so many rounds, over so many times the usual steps. The wells' last
#: curvature is this multiple of total variation.
ANNEALING_ROUNDS, ANNEALING_STEPS, ANNEALING_WELLS = 4, 8, 1.8
#: Its total variation over the Lipschitz bound: on the field's own grid, and on a coarser one.
ANNEALING_TV = (1e-3, 2.5e-3)
ANNEALING_SOFTNESS, ANNEALING_INERTIA, ANNEALING_PRESSURE = 0.3, 0.985, 1.0
#: Over so many steps, a whole tilt would move objects that the data do fix.
ANNEALING_TILT = 0.25
#: Parts of a free phase below this share of its contrast start outside it (faint objects: 3 dB).
FAINTEST = 0.06

# The level set's priors, in units of half a squared noise deviation.
#: The spectrum of φ is `(1 + (k · size · LENGTH)² / ORDER) ** −ORDER`; a heavy tail keeps corners.
ORDER, LENGTH = 4.6, 0.83
#: A process of unit slope would have strength 1. The most likely φ does best with more than the
#: mean one would, and a surface needs less than a curve (0.2 dB).
STRENGTH = {2: 4.2, 3: 2.3}
#: Feature sizes are capped, so that one large object does not smooth small ones away (0.2 dB).
LARGEST_SIZE = 10.0
#: The cost of a voxel face between the outer phases (one very noisy scene: 1.8 dB).
PERIMETER = 0.5
#: Free phases have faint and thin parts, which need outlines that bend more easily (0.4 dB).
FREE_BENDING = 0.15
#: Total variation within a free phase, over the whole field's: jumps go to interfaces (1.7 dB).
INTERIOR = 0.3
#: Halfway, the priors are scaled by the squared χ that is left: by its excess over `MILD` times the
#: start's, up to a cap that keeps phases alive (model errors: 1.3 dB), or by its shortfall from
#: `OVERRATED`, which shows too high a noise estimate (scans: 0.2 dB).
MILD, MOST_SCALING = 2.0, 10.0
OVERRATED, LEAST_SCALING = 0.8, 0.25
#: The variance of an interface's position, in squared ramp widths, where noise gives a voxel a
#: gradient of one. Interfaces are drawn that much softer (noisy scenes: 0.1 dB).
UNCERTAINTY = 0.38

# The level set's steps.
STEPS = 80
#: Features of so many voxels need only the share of them that the physics names (thin walls: 3 dB).
LARGE_FEATURES = 20.0
#: Where φ is flatter than this it is not steepened further, so new regions can still open there.
FLATTEST = 0.62
#: Modes are left out once they cost this share of the data's curvature at a single voxel.
KEEP = 0.4
#: Linear physics: the momentum, and step sizes as shares of the inverse curvature.
INERTIA, STEP, VALUE_STEP, FREE_STEP = 0.91, 0.7, 0.23, 0.7
#: Nonlinear physics: the furthest that φ moves in one step, in voxels.
REACH = 0.1
#: The curvature of long waves of φ, over that of a single voxel (impedance: 0.8 dB).
COHERENCE = 3.0
#: Values trade off against sizes, so they move further than their curvature allows (heat: 0.5 dB).
VALUE_BOOST = 100.0

# The phase field, over the weight of total variation.
#: Wells that pull harder than this pin interfaces to the grid.
STRONGEST = 1.0
#: The last stage's pull to smooth interfaces, its steps, and how quickly values follow (2.8 dB).
SPRING, REGULAR_STEPS, FOLLOW = 12.0, 60, 0.15
#: On a textured image: the phase field's spring, over the data's largest curvature. A stiffer one
#: rounds fine structure, and under a weaker one texture pulls voxels off their phase.
SKETCH_SPRING = 0.15

"""Where each task comes from: by the name of its class, or else by its family."""

# The package that it is tested against, step by step.
ORIGINALS = {
    **dict.fromkeys(("classic", "toy_text"), "`gymnasium`"),
    "mujoco": "`gymnasium[mujoco]`",
    "box2d": "`gymnasium[box2d]`",
    "dm_control": "`dm-control`",
    "bsuite": "`bsuite`",
    "minatar": "`minatar`",
    "grid": "`minigrid`",
    "craftax": "`craftax`",
    "boards": "`open-spiel`",
    "Foraging": "`lbforaging`",
    "Overcooked": "`overcooked-ai`",
    "Warehouse": "`rware`",
    "SimpleSpread": "`mpe2`",
}

_PAPERS = {
    "classic box2d mujoco toy_text": (
        "Towers et al. (2024)",
        "Gymnasium: A Standard Interface for Reinforcement Learning Environments",
    ),
    "CartPole InvertedPendulum InvertedDoublePendulum": (
        "Barto, Sutton and Anderson (1983)",
        "Neuronlike Adaptive Elements That Can Solve Difficult Learning Control Problems",
    ),
    "Acrobot": (
        "Sutton (1996)",
        "Generalization in Reinforcement Learning: Successful Examples Using Sparse Coarse Coding",
    ),
    "MountainCar MountainCarContinuous": (
        "Moore (1990)",
        "Efficient Memory-based Learning for Robot Control",
    ),
    "Ant": (
        "Schulman et al. (2016)",
        "High-Dimensional Continuous Control Using Generalized Advantage Estimation",
    ),
    "HalfCheetah": ("Wawrzyński (2009)", "A Cat-Like Robot Real-Time Learning to Run"),
    "Hopper Walker2d": (
        "Erez, Tassa and Todorov (2011)",
        "Infinite Horizon Model Predictive Control for Nonlinear Periodic Tasks",
    ),
    "Humanoid HumanoidStandup": (
        "Tassa, Erez and Todorov (2012)",
        "Synthesis and Stabilization of Complex Behaviors through Online Trajectory Optimization",
    ),
    "Swimmer": (
        "Coulom (2002)",
        "Reinforcement Learning Using Neural Networks, with Applications to Motor Control",
    ),
    "dm_control": ("Tassa et al. (2018)", "DeepMind Control Suite"),
    "Blackjack CliffWalking": (
        "Sutton and Barto (2018)",
        "Reinforcement Learning: An Introduction",
    ),
    "Taxi": (
        "Dietterich (2000)",
        "Hierarchical Reinforcement Learning with the MAXQ Value Function Decomposition",
    ),
    "bsuite": ("Osband et al. (2020)", "Behaviour Suite for Reinforcement Learning"),
    "minatar": (
        "Young and Tian (2019)",
        "MinAtar: An Atari-Inspired Testbed for Thorough and Reproducible Reinforcement Learning "
        "Experiments",
    ),
    "grid": (
        "Chevalier-Boisvert et al. (2023)",
        "Minigrid & Miniworld: Modular & Customizable Reinforcement Learning Environments for "
        "Goal-Oriented Tasks",
    ),
    "craftax": (
        "Matthews et al. (2024)",
        "Craftax: A Lightning-Fast Benchmark for Open-Ended Reinforcement Learning",
    ),
    "boards": (
        "Lanctot et al. (2019)",
        "OpenSpiel: A Framework for Reinforcement Learning in Games",
    ),
    "Foraging Warehouse": (
        "Papoudakis et al. (2021)",
        "Benchmarking Multi-Agent Deep Reinforcement Learning Algorithms in Cooperative Tasks",
    ),
    "Overcooked": (
        "Carroll et al. (2019)",
        "On the Utility of Learning about Humans for Human-AI Coordination",
    ),
    "SimpleSpread": (
        "Lowe et al. (2017)",
        "Multi-Agent Actor-Critic for Mixed Cooperative-Competitive Environments",
    ),
}
PAPERS = {
    name: f"{authors}, *{title}*"
    for names, (authors, title) in _PAPERS.items()
    for name in names.split()
}

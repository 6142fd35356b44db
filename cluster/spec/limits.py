"""The most that one document may hold. Anything larger is refused before work is spent on it."""

MAX_NESTING = 64  # levels of JSON objects and lists
MAX_GROUPS = 1_000  # in a job
MAX_TASKS = 5_000  # in a job, over all of its groups
MAX_CONSTRAINTS = 10_000  # constraints, affinities and spreads in a job, at all levels
MAX_INHERITED = 50_000  # those at the job's own level, times its groups: each group is checked against them anew
MAX_DEVICES = 64  # requests in one group. Each is checked on top of those before it
MAX_PORTS = 5_000  # in a job
MAX_VOLUMES = 5_000  # in a job
MAX_SERVICES = 2_000  # in a job
MAX_PATTERNS = 200  # different regular expressions in a job
MAX_PATTERN_BYTES = 2**20  # of memory for one of them, once compiled
MAX_TOTAL_COUNT = 50_000  # allocations that a job asks for; Nomad's default `job_max_count`
MAX_AMOUNT = 10**12  # MHz, MB, cores or devices in one request, so that sums stay within 64 bits
MAX_CRON_SPECS = 100  # in a periodic job
MAX_CRON_LENGTH = 1_024  # characters in one of them
MAX_NAME_LENGTH = 512  # bytes in the ID or name of a job, group, task or service
MAX_TASK_EVENTS = 10  # kept of one task, the latest, as in Nomad
MAX_EVENT_TEXT = 1_024  # characters kept of each text in an event
MAX_EVENT_DETAILS = 16  # entries kept of its Details
MAX_PROBLEMS = 100  # listed in one refusal

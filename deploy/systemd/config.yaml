# Every key is described in /usr/share/doc/singletond/docs/configuration.md.
# Changes to the jobs take effect when this file is saved.

# For a cluster, give every machine the same jobs and one PostgreSQL database. Put
# SINGLETOND_DATABASE=postgres://… in /etc/default/singletond, which overrides this.
database: sqlite:/var/lib/singletond/singletond.db

jobs: {}

# Leases and shared tags, with PostgreSQL as the coordinator.
use strict;
use warnings;

use Idgen::Shards qw(check_shards);
use Test::More;

check_shards('postgresql');
done_testing();

# Leases and shared tags, with Redis as the coordinator.
use strict;
use warnings;

use Idgen::Shards qw(check_shards);
use Test::More;

check_shards('redis');
done_testing();

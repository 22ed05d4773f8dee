# Leases and shared tags, with ZooKeeper as the coordinator.
use strict;
use warnings;

use Idgen::Shards qw(check_shards);
use Test::More;

check_shards('zookeeper');
done_testing();

# The SQL of docs/mysql.md runs as it is printed. A block may name its server in its first line.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Manual qw(sql_blocks);
use Idgen::MySQL  qw(is_mariadb);
use Test::More;

my $server = Idgen::MySQL->new('main');
my $other  = is_mariadb ? 'MySQL' : 'MariaDB';

for my $block (grep { $_->{sql} !~ /^-- $other\n/ } sql_blocks('docs/mysql.md'))
{
	my $output = eval { $server->client("USE test;\n$block->{sql}") };
	ok(defined $output, "the block at line $block->{line} runs") or diag($@);
	like($output, qr/^\Q$_\E$/m, 'and returns what it says')
	  for $block->{sql} =~ /^-- which returns this.*\n(.*)/mg;
}
is($server->sql->value("SELECT COUNT(*) FROM $_ WHERE id > 1 << 60"), 1, "$_ got a snowflake")
  for qw(orders customers);

done_testing();

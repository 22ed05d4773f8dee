# The SQL of the manual runs as it is printed, and so do the statements that adopt_sql returns. A block
# may name its server in its first line.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Idgen::Manual qw(sql_blocks);
use Idgen::MySQL  qw(is_mariadb);
use Test::More;

my $server = Idgen::MySQL->new('main');
my $other  = is_mariadb ? 'MySQL' : 'MariaDB';

for my $page (qw(mysql mysql-reference))
{
	for my $block (grep { $_->{sql} !~ /^-- $other\n/ } sql_blocks("docs/$page.md"))
	{
		my $succeeded = eval {
			my $output = $server->client("USE test;\n$block->{sql}");
			$server->client($output) if $block->{sql} =~ /adopt_\w*sql/;
			1;
		};
		ok($succeeded, "the block at line $block->{line} of $page.md runs") or diag($@);
	}
}
is($server->sql->value('SELECT COUNT(*) FROM customers WHERE id > 1 << 60'),
	1, 'the added column got a snowflake');
is($server->sql->run('INSERT INTO orders VALUES ()')->insert_id,
	5_000_000, 'and the adopted one draws from its tag');

done_testing();

# Two releases' libraries in one server: whichever comes second refuses to draw, and harms nothing.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(fails succeeds);
use Idgen::Test;
use Test::More;
use Update::Host;
use Update::Load qw(all_unique create_events keep_writing new_writer);

my @CALLS = ('idgen_snowflake()', q{idgen_segment('event')}, 'idgen_uuid()');

for my $first (qw(old new))
{
	my $host = Update::Host->new;
	my $node = $host->node($first, conf => { 'idgen.node_id' => 7 });
	create_events($node);
	$node->restart;

	# A session keeps the library that it has loaded, and loading takes no shared memory.
	my %session = (old => $node->session);
	$session{old}->run(q{LOAD 'idgen'});
	my $writer = $first eq 'old' && new_writer($node);
	$host->install_new;
	$writer ||= new_writer($node);
	$session{new} = $node->session;

	my $second = $first eq 'old' ? $session{new} : $session{old};
	for my $call ((@CALLS) x 2)
	{
		my $error = $second->error("SELECT $call");
		$first eq 'old'
		  ? fails($error, '55000', qr/Restart the server/, "the new library refuses $call")
		  : isnt($error->{sqlstate}, '00000', "the old library fails in $call");
		keep_writing($writer);
	}
	fails(
		$second->error('ALTER EXTENSION idgen UPDATE'),
		'55000',
		qr/Restart the server/,
		'nor does it update'
	);
	$writer->stop;

	$node->restart;
	my $later = new_writer($node);
	keep_writing($later);
	all_unique("the $first library first", [ $writer, $later ]);
	unlike($node->log_since(0), qr/terminated by signal|PANIC/, 'no process crashed');
	$node->stop;
}

done_testing();

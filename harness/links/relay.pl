# Runs inside a container on one held exec, and carries one connection at a time.
# It needs only perl-base, and it ends, with its child, when its standard input does.
#
# A message is a tag, three zero bytes, a 32-bit length and a payload.
#   in:  H hello, O open (kind and arguments, each ended by NUL), D data, E end of input, C close
#   out: H hello, O opened, F failed to open (errno as a byte, and why), D data, S stderr, X closed (exit code as a byte)
use strict;
use IO::Socket::UNIX;
use IO::Socket::IP;
use POSIX ();

$SIG{PIPE} = 'IGNORE';
binmode STDIN;
binmode STDOUT;
my ($to, $from, $errors, $child, $ending);
my ($inbox, $unsent) = ('', '');

sub emit {
    my $message = pack 'a x3 N/a*', $_[0], $_[1] // '';
    while (length $message) {
        my $sent = syswrite STDOUT, $message or finish();
        substr $message, 0, $sent, '';
    }
}

sub hang_up {
    ($to, $from, $errors, $ending, $unsent) = (undef, undef, undef, 0, '');
    return unless $child;
    kill 'KILL', -$child;
    waitpid $child, 0;
    $child = undef;
}

sub failure { pack 'C a*', $! + 0, "$!" }

sub finish { hang_up(); exit }

sub start_program {
    pipe my $input, $to;
    pipe $from, my $output;
    pipe $errors, my $error_output;
    pipe my $failure, my $report;    # closed by a successful exec
    defined($child = fork) or return failure();
    unless ($child) {
        setpgrp;
        $SIG{PIPE} = 'DEFAULT';
        POSIX::dup2(fileno $input, 0);
        POSIX::dup2(fileno $output, 1);
        POSIX::dup2(fileno $error_output, 2);
        { exec { $_[0] } @_ }
        syswrite $report, failure();
        POSIX::_exit(127);
    }
    close $report;
    sysread $failure, my $why, 200;
    return $why;
}

sub open_connection {
    my ($kind, @arguments) = $_[0] =~ /([^\0]*)\0/g;
    hang_up();
    my $why;
    if ($kind eq 'program') {
        $why = start_program(@arguments);
    } else {
        $to = $from = $kind eq 'unix'
            ? IO::Socket::UNIX->new(Peer => $arguments[0], Timeout => 5)
            : IO::Socket::IP->new(PeerHost => $arguments[0], PeerPort => $arguments[1], Timeout => 5);
        $why = $kind eq 'unix' ? failure() : "\0" . ($@ || 'cannot connect') unless $to;
    }
    if ($why) { hang_up(); return emit 'F', $why }
    $to->blocking(0);
    emit 'O';
}

sub obey {
    sysread STDIN, $inbox, 65536, length $inbox or finish();
    while (length $inbox >= 8) {
        my ($tag, $size) = unpack 'a x3 N', $inbox;
        last if length $inbox < 8 + $size;
        my $payload = substr substr($inbox, 0, 8 + $size, ''), 8;
        if    ($tag eq 'D') { $unsent .= $payload if $to }
        elsif ($tag eq 'O') { open_connection($payload) }
        elsif ($tag eq 'E') { $ending = 1 }
        elsif ($tag eq 'C') { hang_up() }
        elsif ($tag eq 'H') { emit 'H' }
    }
}

sub forward {
    my ($tag, $handle) = @_;
    my $got = sysread $handle, my $data, 65536;
    emit $tag, $data if $got;
    return $got || (!defined $got && $! == POSIX::EAGAIN());
}

while (1) {
    if ($to && length $unsent) {
        my $sent = syswrite $to, $unsent;
        if    ($sent)                  { substr $unsent, 0, $sent, '' }
        elsif ($! != POSIX::EAGAIN()) { $unsent = '' }
    }
    $to = undef if $ending && !length $unsent;

    my ($reads, $writes) = ('', '');
    vec($reads, fileno $_, 1) = 1 for grep { $_ } \*STDIN, $from, $errors;
    vec($writes, fileno $to, 1) = 1 if $to && length $unsent;
    my $exiting = $child && !$from;
    next if select($reads, $writes, undef, $exiting ? 0.001 : undef) < 0;

    if ($errors && vec $reads, fileno $errors, 1) {
        forward('S', $errors) or $errors = undef;
    } elsif ($exiting && waitpid $child, POSIX::WNOHANG()) {
        emit 'X', chr($? & 127 ? 128 + ($? & 127) : $? >> 8);
        hang_up();
    }
    if ($from && vec $reads, fileno $from, 1 and !forward('D', $from)) {
        $from = undef;
        unless ($child) { emit 'X', "\0"; hang_up() }
    }
    obey() if vec $reads, 0, 1;
}

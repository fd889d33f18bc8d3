"""One thin module for each command: parse, call one public function, print."""

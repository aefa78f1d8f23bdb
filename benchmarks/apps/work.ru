# Does ROUNDS of arithmetic for each request, and next to nothing else.
rounds = Integer(ENV.fetch("ROUNDS"))

run(lambda do |_env|
  sum = round = 0
  sum = (sum + (round += 1) * 7) % 1009 while round < rounds
  [200, { "content-type" => "text/plain", "content-length" => "2" }, ["ok"]]
end)

---
# The jobs only carry an inventory's variables to internal/inventory, which interprets them. This file holds what
# Ansible itself must know: where to run a task.
# These would override a user's variables of the same names, so they all start with nodejoin__.
nodejoin__plan: "{{ nodejoin__survey.plan }}"

nodejoin__chosen_hosts: >-
  {{ query('inventory_hostnames', nodejoin_hosts if nodejoin_hosts is string else nodejoin_hosts | join(',')) if nodejoin_hosts else [] }}

nodejoin__removing: "{{ nodejoin_state | default('') | trim | lower == 'absent' }}"

# Those of the hosts that are asked about the cluster which the job plays, and has not lost.
nodejoin__present_talkers: >-
  {%- set found = [] -%}
  {%- set plan = nodejoin__survey.plan -%}
  {%- for name in plan.asked if name in plan.hosts and name in ansible_play_batch -%}
  {%-   set host = hostvars[name] -%}
  {%-   if (host.nodejoin__first or host.nodejoin__request).lost is not defined -%}{%- set _ = found.append(name) -%}{%- endif -%}
  {%- endfor -%}
  {{ found }}

# The host that judges when the API is not needed: one that has run the binary already, and a master if possible.
# A host whose task has failed comes before the controller, since its error is more likely to be the run's cause.
nodejoin__judge: >-
  {%- set found = [] -%}
  {%- set reached = [] -%}
  {%- set looked = [] -%}
  {%- set plan = nodejoin__survey.plan -%}
  {%- for name in plan.masters + plan.hosts if not found and name in plan.hosts and name in ansible_play_batch -%}
  {%-   set host = hostvars[name] -%}
  {%-   set result = host.nodejoin__first or host.nodejoin__request -%}
  {%-   if result.snapshot is defined or result.request is defined -%}{%- set _ = found.append(name) -%}
  {%-   elif result and result.lost is not defined -%}{%- set _ = reached.append(name) -%}{%- endif -%}
  {%-   if result -%}{%- set _ = looked.append(name) -%}{%- endif -%}
  {%- endfor -%}
  {%- for answer in nodejoin__asked.results | default([]) if answer.snapshot is defined and answer.nodejoin__item not in looked -%}
  {%-   set _ = found.append(answer.nodejoin__item) -%}
  {%- endfor -%}
  {{ (found + reached + ['nodejoin-controller']) | first }}

# The host that talks to the API: the first of those that stand best. If none answers, the hosts' side is still judged.
# It is a loop because RHEL 7's Jinja has no `in` test. The last loop keeps Jinja from evaluating the judge in vain.
nodejoin__api_host: >-
  {%- set found = [] -%}
  {%- set plan = nodejoin__survey.plan -%}
  {%- set present = nodejoin__present_talkers -%}
  {%- for standing in [4, 3, 2, 1] -%}
  {%-   for answer in nodejoin__asked.results | default([]) if answer.standing | default(0) == standing
        and answer.nodejoin__item in plan.api_hosts and (answer.nodejoin__item not in plan.hosts or answer.nodejoin__item in present) -%}
  {%-     set _ = found.append(answer.nodejoin__item) -%}
  {%-   endfor -%}
  {%- endfor -%}
  {%- for name in found[:1] -%}{{ name }}{%- else -%}{{ nodejoin__judge }}{%- endfor -%}

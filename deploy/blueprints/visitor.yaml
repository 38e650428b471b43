blueprint:
  name: Pyraface visitor
  description: Tells a phone who is there, with their picture. Run Pyraface with `--mqtt-pictures`.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    visit:
      name: Visit
      selector:
        entity:
          filter: {integration: mqtt, domain: event}
    picture:
      name: Last visitor
      selector:
        entity:
          filter: {integration: mqtt, domain: image}
    notifier:
      name: Phone
      description: Its notify action, such as `notify.mobile_app_pixel`.
      selector:
        text:
    kinds:
      name: Tell me about
      default: [recognized, unknown, spoof]
      selector:
        select:
          multiple: true
          options:
            - {label: People who are enrolled, value: recognized}
            - {label: Strangers, value: unknown}
            - {label: Pictures held up, value: spoof}

mode: queued
variables:
  picture: !input picture
  kinds: !input kinds
triggers:
  - trigger: state
    entity_id: !input visit
    not_from: [unavailable]  # coming back, the entity shows its last event again
    not_to: [unavailable, unknown]
conditions:
  - "{{ trigger.from_state is not none and trigger.to_state.attributes.event_type in kinds }}"
actions:
  - action: !input notifier
    data:
      message: >-
        {% set visit = trigger.to_state.attributes -%}
        {% if visit.event_type == 'spoof' %}A picture of {{ visit.resembles or 'a stranger' }}
        {%- else %}{{ visit.name or 'A stranger' }}{% endif %} is at {{ visit.camera }}
      data:
        image: "/api/image_proxy/{{ picture }}?visit={{ trigger.to_state.attributes.visit | urlencode }}"

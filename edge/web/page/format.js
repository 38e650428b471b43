// Words and numbers. Times come by the device's clock with no zone, and are shown as they are wherever the reader is.

const style = (options) => new Intl.DateTimeFormat([], { ...options, timeZone: "UTC" });
const CLOCK = style({ hour: "numeric", minute: "2-digit" });
const DAY = style({ weekday: "long", day: "numeric", month: "long" });
const DATE = style({ day: "numeric", month: "long", year: "numeric" });
const SHORT_DAY = style({ day: "numeric", month: "short" });

const parse = (text) => new Date(`${text.slice(0, 10)}T${text.slice(11) || "00:00:00"}Z`);

export const dayOf = (time) => time.slice(0, 10);

export const weekday = (day) => (parse(day).getUTCDay() + 6) % 7; // Monday is 0

export const addDays = (day, days) => dayOf(new Date(parse(day).getTime() + days * 86_400_000).toISOString());

export const clock = (time) => CLOCK.format(parse(time));

export function dayName(day, today) {
  if (day === today) return "Today";
  if (day === addDays(today, -1)) return "Yesterday";
  return (day.slice(0, 4) === today.slice(0, 4) ? DAY : DATE).format(parse(day));
}

export const when = (time, today) =>
  dayOf(time) === today ? clock(time) : `${SHORT_DAY.format(parse(time))}, ${clock(time)}`;

export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

export const personLink = (name) => `#/people?${new URLSearchParams({ name })}`;
